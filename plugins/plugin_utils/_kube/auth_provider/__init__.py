"""A kubeconfig's `auth-provider`: its token, refreshed by the `kubernetes` package, and saved as kubectl does."""
