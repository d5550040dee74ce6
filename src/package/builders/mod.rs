//! Installs dependencies and compiles code for Lambda, one builder a language.
