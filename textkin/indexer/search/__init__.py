"""From a query to its hits. A back end finds the candidates, and all scoring is here."""
