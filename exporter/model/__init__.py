"""Small typed views of Kubernetes objects, holding only the fields that the fit reads."""
