"""`cosim serve`: the REST interface of BOPTEST."""
