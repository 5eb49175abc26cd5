"""The providers' wire APIs."""
