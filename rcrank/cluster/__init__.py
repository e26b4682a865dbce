"""One model from data that is spread over a Dask cluster. Imported only for a `client`."""
