far: {coefficient: urea, prior_mean: 0.02, prior_sd: 0.01, trial_counts: [3, 12, 9, 10], trial_prior: [-0.2, 0.1], events: [140], background_counts: [300], acceptance_counts: [12], signal_prior: [4.0, 50.0], level: 0.8, replicates: 1000, draws: 20000}
quick: {replicates: 400, draws: 5000}
changed: {coefficient: ph, prior_mean: 0.4, prior_sd: 0.15, trial_counts: [12, 30, 8, 30], trial_prior: [0.0, 0.1], events: [8, 3, 6], background_counts: [25, 9, 30], acceptance_counts: [5, 12, 6], signal_prior: [5.0, 2.0], level: 0.9, replicates: 600, draws: 8000, seed: 1}
