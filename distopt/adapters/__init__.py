"""distopt inside Optuna and gest-api programs, and pymoo problems inside distopt."""
