far: {estimate: -30.0, se: 4.0, prior_error: 0.2, data_error: 0.0, weight: 0.9, level: 0.6}
quick: {}
changed: {estimate: 2.0, se: 1.0, prior_error: 0.05, data_error: 0.02, weight: 0.6, level: 0.8}
