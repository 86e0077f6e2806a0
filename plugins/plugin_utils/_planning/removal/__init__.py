"""The removal gate, and the evidence that it takes."""
