"""The RLS family on more rows than its exact solution holds."""
