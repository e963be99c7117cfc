far: {background: 40.0, acceptance_counts: 400.0, background_counts: 10.0, single_channel_counts: 9.0, signals: [0.2, 150.0], channels: [1, 12], split_signal: 80.0, level: 0.99, replicates: 300}
quick: {replicates: 200, signals: [2.0, 10.0], channels: [1, 4]}
changed: {background: 8.0, acceptance_counts: 60.0, background_counts: 15.0, single_channel_counts: 9.0, signals: [5.0], channels: [2, 5], split_signal: 4.0, level: 0.8, replicates: 300, seed: 1}
