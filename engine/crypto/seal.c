#include "engine/crypto/seal.h"

#include <stdio.h>

const struct spate_seal origin_seal = {.form = SEAL_ORIGIN, .type = SPATE_INT};

static const struct {
    const char *name;
    const char *leakage;
} schemes[SCHEME_COUNT] = {
    [SCHEME_RND] = {"rnd", "the length of each value"},
    [SCHEME_DET] = {"det", "which values are equal"},
    [SCHEME_OPE] = {"ope", "the order of values, and the first bit in which two differ"},
    [SCHEME_HOM] = {"hom", "nothing about values"},
    [SCHEME_PAILLIER] = {"paillier", "nothing about values"},
};

const char *scheme_name(enum scheme scheme)
{
    return schemes[scheme].name;
}

bool scheme_from_name(const char *name, enum scheme *scheme)
{
    for (unsigned i = 0; i < SCHEME_COUNT; i++) {
        if (strcmp(name, schemes[i].name) == 0) {
            *scheme = (enum scheme)i;
            return true;
        }
    }
    return false;
}

const char *scheme_leakage(enum scheme scheme)
{
    return schemes[scheme].leakage;
}

bool scheme_takes(enum scheme scheme, spate_type type)
{
    if (scheme_adds(scheme))
        return type == SPATE_INT || type == SPATE_FLOAT;
    return scheme != SCHEME_OPE || !spate_type_has_text(type);
}

struct type_text field_type_text(const spate_field *field)
{
    struct type_text result;
    if (field_is_encrypted(field))
        snprintf(result.text, sizeof result.text, "%s%s(%s)", field->seal->form == SEAL_AVERAGE ? "avg " : "",
                 scheme_name(field->seal->scheme), spate_type_name(field->seal->type));
    else
        snprintf(result.text, sizeof result.text, "%s",
                 field->seal ? "origin" : spate_type_name(field->type));
    return result;
}

bool field_types_equal(const spate_field *one, const spate_field *other)
{
    if (!one->seal || !other->seal)
        return one->type == other->type && one->seal == other->seal;
    return one->seal->form == other->seal->form && one->seal->scheme == other->seal->scheme &&
           one->seal->type == other->seal->type;
}

void seal_explain_refusal(const char *action, const spate_field *field, enum scheme able, struct error *error)
{
    error_format(error, ERROR_INVALID, "%s cannot take '%s', ", action, field->name);
    if (field->seal->form == SEAL_ORIGIN)
        error_append(error, "which only says who sealed the row");
    else if (field->seal->form == SEAL_AVERAGE)
        error_append(error, "an encrypted average; decrypt it first");
    else if (able == SCHEME_COUNT || !scheme_takes(able, field->seal->type))
        error_append(error, "which is %s, and no scheme allows that; decrypt it first",
                     field_type_text(field).text);
    else
        error_append(error, "which is %s; %s%s allows that, and reveals %s", field_type_text(field).text,
                     scheme_name(able), able == SCHEME_HOM ? " or paillier" : "", scheme_leakage(able));
}
