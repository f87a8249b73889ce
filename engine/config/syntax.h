/* Where YAML surprises people: hints for its syntax errors, and the JSON that libyaml does not read. */
#ifndef ENGINE_CONFIG_SYNTAX_H
#define ENGINE_CONFIG_SYNTAX_H

#include <yaml.h>

#include "engine/base/buffer.h"
#include "engine/config/node.h"

/* Explains why the parser failed on `content`. It never quotes the file, which may hold secrets. */
void syntax_explain(const yaml_parser_t *parser, const char *file, spate_string content, struct error *error);

/* Refuses an entry of a map in braces that a comma has cut in two, as in {a: f(x, 0)}. */
int syntax_check_comma(const spate_node *key, const spate_node *value, const spate_node *next_value,
                       struct error *error) MUST_CHECK;

/* Whether ignoring the tag, such as !!str, leaves the value's meaning as it is. */
bool syntax_tag_is_plain(const char *tag);

/* Appends `content`. If it is JSON, each \uD83D\uDE00 pair becomes YAML's \U0001F600. */
void syntax_append_as_yaml(struct buffer *yaml, spate_string content);

/* Refuses what word processors and web pages leave in a value without quotes, which YAML takes as text. */
int syntax_check_unquoted(const spate_node *node, struct error *error) MUST_CHECK;

#endif
