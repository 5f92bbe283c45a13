title: Selection strategies
budgets: [8, 16, 32, 64]
seeds: [0]
recipe: {steps: 400, pseudo_labels: none}
arms:
  - {name: foreground, recipe: {selection: foreground}}
  - {name: combined, recipe: {selection: combined}}
  - {name: even, recipe: {selection: even}}
  - {name: entropy, recipe: {selection: entropy}}
  - {name: clasp, recipe: {selection: clasp}}
  - {name: diversity, recipe: {selection: diversity}}
  - {name: augmentation, recipe: {selection: augmentation}}
  - {name: random, recipe: {selection: random}}
  - {name: teacher, recipe: {selection: teacher, pseudo_labels: plain}}
