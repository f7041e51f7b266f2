"""Device selectors: CEL expressions that users write, run on cel-expr-python at a bounded cost."""
