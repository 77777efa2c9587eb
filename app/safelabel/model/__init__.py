"""Training and predicting on typed tables, and the stored form of a model. It knows no SQL or HTTP."""
