far:
  opinions: [[-0.5, -0.3, -0.2], [-0.1, 0.0, 0.4]]
  size: 7
  control_rate: 0.9
  effect: 0.09
  target_power: 0.5
  result: [1.0, 0.0]
  level: 0.99
quick: {}
changed:
  opinions: [[-0.13, 0.0, 0.13]]
  size: 100
  control_rate: 0.2
  effect: 0.25
  target_power: 0.9
  result: [0.2, 0.6]
  level: 0.8
