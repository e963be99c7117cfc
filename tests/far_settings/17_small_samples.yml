far: {n: 6, level: 0.99, only: "", samples: 0}
quick: {only: "ordinary", replicates: 200, custom_replicates: 100, samples: 1}
changed:
  {n: 16, level: 0.8, only: "on a bound", replicates: 300, custom_replicates: 200, samples: 2, seed: 1}
