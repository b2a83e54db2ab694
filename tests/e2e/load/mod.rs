//! Heavy work and scarce resources, none of which may hold up other calls or cost an audit record.

mod closed_output;
mod descriptors;
#[cfg(target_os = "linux")]
mod slow_work;
