far:
  data_file: data/doctors.csv
  formula: deaths ~ C(age) + smoker
  family: poisson
  offset: log(years)
  interest: exp(smoker[T.yes])
  null_value: 1.0
  prior: lognorm
  prior_arguments: [0.5]
  combining_link: laplace
  level: 0.99
  replicates: 2000
quick: {replicates: 2000}
changed:
  data_file: tests/far_settings/fewer_patients.csv
  formula: r ~ stage + xray + acid
  family: poisson
  link: probit
  trials: 2
  offset: stage * xray
  interest: xray - acid
  null_value: 1.0
  prior: logistic
  prior_arguments: [1.0, 0.5]
  combining_link: laplace
  level: 0.8
  replicates: 3000
  seed: 1
