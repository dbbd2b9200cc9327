"""Topic models for documents with links or a knowledge graph."""
