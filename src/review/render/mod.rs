//! A plan as Markdown.
