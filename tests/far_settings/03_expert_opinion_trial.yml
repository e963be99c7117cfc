far:
  treated_successes: 120
  treated_size: 2000
  control_successes: 900
  control_size: 1500
  opinion_file: tests/far_settings/divided_opinion.csv
  treated_prior: [0.5, 0.5]
  control_prior: [2.0, 30.0]
  next_size: 5
  level: 0.99
quick: {}
changed:
  treated_successes: 40
  treated_size: 70
  control_successes: 20
  control_size: 50
  opinion_file: tests/far_settings/divided_opinion.csv
  treated_prior: [30.0, 20.0]
  control_prior: [9.0, 11.0]
  next_size: 150
  level: 0.8
