title: Selection strategies
budgets: [16, 32, 64]
seeds: [0]
recipe: {steps: 300}
arms:
  - {name: foreground, recipe: {selection: foreground}}
  - {name: combined, recipe: {selection: combined}}
  - {name: random, recipe: {selection: random}}
  - {name: even, recipe: {selection: even}}
  - {name: entropy, recipe: {selection: entropy}}
  - {name: augmentation, recipe: {selection: augmentation}}
  - {name: teacher, recipe: {selection: teacher}}
  - {name: clasp, recipe: {selection: clasp}}
  - {name: diversity, recipe: {selection: diversity}}
