"""The experiments of section 4 of Gan et al. (2021), and one with wrong labels."""
