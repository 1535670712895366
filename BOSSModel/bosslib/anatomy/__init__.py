"""What the structures are called and what they are, and what is known of a patient."""
