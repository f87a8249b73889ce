/* NDN names. In memory a name is its components as they travel, without the Name element around them. */
#ifndef ENGINE_NDN_NAME_H
#define ENGINE_NDN_NAME_H

#include "engine/base/error.h"
#include "engine/ndn/tlv.h"

enum {
    NAME_MAX_BYTES = 4096,
    NAME_MAX_COMPONENTS = 64,
    NAME_MAX_PLAIN_BYTES = 255, /* of a stream's or a function's name */
    NAME_MAX_PLAIN_COMPONENTS = 32,
};

/* Whether the bytes are components of valid types, within the limits. */
bool name_is_valid(spate_string name);

static inline bool name_has_prefix(spate_string name, spate_string prefix)
{
    return prefix.size <= name.size && spate_string_equals(spate_bytes(name.data, prefix.size), prefix);
}

/* Appends the components of a URI such as /runner/ana/seq=5 to a name. Errors are ERROR_INVALID. */
int name_from_uri(spate_string uri, struct buffer *name, struct error *error) MUST_CHECK;

/* Appends the canonical URI of a valid name, which is ASCII. */
void name_to_uri(spate_string name, struct buffer *uri);

/* As name_from_uri, for the name of a stream or a function: generic components, none empty or reserved. */
int name_from_plain_uri(spate_string uri, struct buffer *name, struct error *error) MUST_CHECK;

/* Appends the canonical URI of such a name. */
int name_canonical_plain_uri(spate_string uri, struct buffer *canonical, struct error *error) MUST_CHECK;

static inline bool component_is(const struct tlv *component, uint64_t type, const char *text)
{
    return component->type == type && spate_string_equals(component->value, spate_text(text));
}

#endif
