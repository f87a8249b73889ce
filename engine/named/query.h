/* What a name asks for. docs/named-streams.md lists the forms:
 *
 *     PREFIX [/CALL/NFN] [/seq=N | /32=metadata [/v=N] | /32=key/ID | /32=nfn] [/code-HASH] [/seg=N]
 */
#ifndef ENGINE_NAMED_QUERY_H
#define ENGINE_NAMED_QUERY_H

#include "engine/named/formula.h"

#define KEYWORD_MANIFEST "metadata"
#define KEYWORD_KEY "key"
#define KEYWORD_COMPUTES "nfn"
#define CODE_MARK "code-"

enum query_kind {
    QUERY_FOREIGN, /* it follows none of these forms, and can only be passed on */
    QUERY_WHOLE,   /* a call's value, or any element of a stream */
    QUERY_ELEMENT,
    QUERY_MANIFEST,
    QUERY_KEY,
    QUERY_COMPUTES, /* is there a node that computes on the way to PREFIX? */
};

/* It points into the name. What the name lacks is empty. */
struct query {
    enum query_kind kind;
    spate_string prefix;
    spate_string call;
    uint64_t number; /* of the element, or the manifest's version */
    bool has_version;
    spate_string key_id;
    spate_string code; /* with its mark */
    bool has_segment;
    uint64_t segment;
};

/* The name must be valid. A digest of parameters may be anywhere after PREFIX and the call. */
void query_parse(spate_string name, struct query *query);

/* For an Interest that can be a prefix. NDN lets any longer name answer it, but a call's value is not one of
 * its elements, nor an answer that was boxed for someone else, and nothing begins with a later segment. */
bool query_is_answered_by(spate_string name, spate_string data_name);

/* The stream or the call that it is about. With a number or the manifest, that has to be a stream. */
int query_formula(const struct query *query, struct arena *arena, struct formula *formula,
                  struct error *error) MUST_CHECK;

/* Appends the name for what a person typed: a URI, a call, or a URI with a call in it as it is written. */
int query_name_from_text(const char *text, struct buffer *name, struct error *error) MUST_CHECK;

#endif
