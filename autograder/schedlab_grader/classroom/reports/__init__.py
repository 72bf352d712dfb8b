"""What an instructor reads about a lab and a term."""
