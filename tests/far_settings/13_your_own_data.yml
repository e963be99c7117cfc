far:
  data_file: data/doctors.csv
  formula: deaths ~ C(age) + smoker
  family: poisson
  offset: log(years)
  interest: rate ratio of smoker
  null_value: 1.2
  prior: lognorm
  prior_arguments: [0.5]
  combining_link: laplace
  level: 0.99
  replicates: 300
quick: {replicates: 100, formula: r ~ stage + grade + xray + acid}
changed:
  data_file: tests/far_settings/fewer_patients.csv
  formula: r ~ stage + xray + acid
  family: poisson
  link: probit
  trials: 2
  offset: stage * xray
  weights: 2
  strata: aged
  interest: xray - acid
  null_value: 1.0
  prior: logistic
  prior_arguments: [1.0, 0.5]
  combining_link: laplace
  level: 0.8
  replicates: 150
  seed: 1
