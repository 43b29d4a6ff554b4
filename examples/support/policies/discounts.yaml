tools:
  apply_discount:
    arguments:
      percent: {type: number, min: 0, max: 30, on_violation: suggest_clamp}
