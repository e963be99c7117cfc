format: 1
notebook: waiter
grid: {k: [1, 2]}
