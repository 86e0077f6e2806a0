"""What is sent to a member for one manifest, and what is reported back."""
