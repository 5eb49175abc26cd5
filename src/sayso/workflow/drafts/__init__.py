"""Work that an agent does in a draft: attempts, a review, and settling conflicts."""
