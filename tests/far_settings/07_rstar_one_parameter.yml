far: {lifetimes: [840.0], rate: 0.00001, sample_sizes: [1, 50, 10000], observation: -12.0, level: 0.999}
quick: {}
changed: {lifetimes: [2.0, 0.3, 5.5, 4.1], rate: 0.2, sample_sizes: [3, 30], observation: 3.0, level: 0.8}
