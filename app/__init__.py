"""The safelabel service. Everything under `app` is internal and may change in any release."""
