//! Values against SciPy 1.17 and NumPy 2, and error rates against known truth.

mod gate;
mod history;
mod modes;
mod reference;
