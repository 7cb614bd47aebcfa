"""The trained network: from frames and tokens to the scores that the CRF reads."""
