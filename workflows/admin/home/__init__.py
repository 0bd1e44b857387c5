"""The portal's pages that belong to no model: the overview and the search results."""
