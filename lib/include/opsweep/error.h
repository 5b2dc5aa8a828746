#pragma once

#include <opsweep/export.h>

#include <stdexcept>

namespace opsweep {

/// The base of all that the library throws. Thrown as such, it is a device or driver failure.
class OPSWEEP_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request is wrong on every backend.
class OPSWEEP_API InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// The request is valid, but this backend cannot serve it.
class OPSWEEP_API Unsupported : public Error {
 public:
  using Error::Error;
};

/// The request has something that a plugin has not said that it knows, so the plugin was not asked.
class OPSWEEP_API NotOffered : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

/// A kernel did not compile. The message holds the driver's log.
class OPSWEEP_API BuildError : public Error {
 public:
  using Error::Error;
};

}  // namespace opsweep
