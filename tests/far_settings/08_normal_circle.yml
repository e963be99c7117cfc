far: {n: 400.0, psi_hat: 0.08, curve_dimensions: [3, 15], table_dimensions: [2, 100], level: 0.999}
quick: {}
changed: {n: 4.0, psi_hat: 8.0, curve_dimensions: [3], table_dimensions: [4, 8], level: 0.8}
