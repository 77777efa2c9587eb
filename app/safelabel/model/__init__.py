"""Training and predicting on typed tables, and the stored form of a model. No SQL, no HTTP."""
