far: {hours: [9100.0, 10400.0, 11250.0, 11900.0, 13800.0], mission: 8000.0, stop: 12000.0, level: 0.99}
quick: {simulations: 300}
changed:
  hours: [12.0, 30.0, 41.0, 77.0, 95.0, 160.0, 210.0]
  mission: 50.0
  stop: 95.0
  level: 0.8
  simulations: 500
  seed: 1
