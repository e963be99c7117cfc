far: {covariates: [ph, calc], rows: [1, 79], dose_count: 200, dose_intercept: 1.0, dose_slope: -3.0, level: 0.8, replicates: 3000}
quick: {replicates: 2000}
changed: {covariates: [urea, calc], rows: [33], dose_count: 30, dose_intercept: 0.0, dose_slope: 1.0, level: 0.9, replicates: 3000, seed: 1}
