"""The front doors for any function: `minimize`, ask and tell, and the bridges to other libraries."""
