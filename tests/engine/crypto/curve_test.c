#include "engine/crypto/bls12_381/curve.h"

#include <jansson.h>
#include <stdio.h>

#include "engine/base/memory.h"
#include "tests/support/suite.h"

/* NULL without the public data. */
static json_t *load_vectors(const char *name)
{
    field_set_up();
    if (!getenv("SPATE_TEST_DATA")) {
        printf("skipped: %s needs SPATE_TEST_DATA\n", name);
        return NULL;
    }
    char *path = string_format("%s/bls12-381/%s", getenv("SPATE_TEST_DATA"), name);
    json_t *vectors = json_load_file(path, 0, NULL);
    ASSERT_THAT(vectors, "cannot read %s", path);
    free(path);
    return vectors;
}

static void put_member(uint8_t *bytes, const json_t *object, const char *name)
{
    fp_to_bytes(bytes, fp_from_hex(json_string_value(json_object_get(object, name)) + strlen("0x")));
}

START_TEST(the_pairing_is_the_cube_of_the_published_one)
{
    json_t *vectors = load_vectors("pairing.json");
    if (!vectors)
        return;
    uint8_t bytes[FP12_BYTES];
    struct pairing_term term;
    const char *names[] = {"x", "y", "x'_0", "x'_1", "y'_0", "y'_1"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        put_member(bytes + i * FP_BYTES, vectors, names[i]);
    ck_assert(point_decode(GROUP_1, bytes, &term.first) &&
              point_decode(GROUP_2, bytes + G1_BYTES, &term.second));
    for (size_t i = 0; i < 12; i++) {
        char name[8];
        snprintf(name, sizeof name, "e_%zu", i);
        put_member(bytes + i * FP_BYTES, vectors, name);
    }
    fp12 published, found = pairing_product(&term, 1);
    ck_assert(target_decode(bytes, &published));
    published = target_power(&published, &(struct scalar){{3}});
    ck_assert(fp12_equals(&found, &published));
    json_decref(vectors);
}
END_TEST

START_TEST(hashing_matches_rfc_9380)
{
    json_t *file = load_vectors("hash-to-g1.json"), *vectors = json_object_get(file, "vectors");
    if (!file)
        return;
    ck_assert_uint_eq(json_array_size(vectors), 5);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        json_t *vector = json_array_get(vectors, i);
        struct point point = point_hash(json_string_value(json_object_get(file, "dst")),
                                        spate_text(json_string_value(json_object_get(vector, "msg"))));
        uint8_t found[G1_BYTES], expected[G1_BYTES];
        point_encode(GROUP_1, &point, found);
        put_member(expected, json_object_get(vector, "P"), "x");
        put_member(expected + FP_BYTES, json_object_get(vector, "P"), "y");
        ck_assert_mem_eq(found, expected, G1_BYTES);
    }
    json_decref(file);
}
END_TEST

START_TEST(the_pairing_is_bilinear)
{
    field_set_up();
    struct scalar factor = {{0x1234567, 0x89abcdef, 7, 0x7000}};
    struct pairing_term base = {point_hash("test", spate_text("a")), point_generator(GROUP_2)};
    struct pairing_term terms[] = {
        {point_multiply(GROUP_1, &base.first, &factor), base.second},
        {point_negate(&base.first), point_multiply(GROUP_2, &base.second, &factor)}};
    fp12 one = fp12_one(), paired = pairing_product(&base, 1), raised = target_power(&paired, &factor);
    fp12 scaled = pairing_product(terms, 1), cancelled = pairing_product(terms, 2);
    ck_assert(!fp12_equals(&paired, &one) && fp12_equals(&scaled, &raised) && fp12_equals(&cancelled, &one));
}
END_TEST

START_TEST(only_members_of_the_groups_decode)
{
    field_set_up();
    uint8_t bytes[FP12_BYTES] = {0};
    struct point point;
    fp12 element;
    ck_assert(!point_decode(GROUP_1, bytes, &point) && !point_decode(GROUP_2, bytes, &point) &&
              !target_decode(bytes, &element));
    bytes[G1_BYTES - 1] = 2; /* (0, 2) is on the curve, and has order 3 */
    ck_assert(!point_decode(GROUP_1, bytes, &point) && !target_decode(bytes, &element));
    for (enum group group = GROUP_1; group <= GROUP_2; group++) {
        struct point generator = point_generator(group);
        point_encode(group, &generator, bytes);
        ck_assert(point_decode(group, bytes, &point));
        bytes[FP_BYTES - 1] ^= 1;
        ck_assert(!point_decode(group, bytes, &point));
    }
    memset(bytes, 0xff, FP_BYTES);
    ck_assert(!fp_from_bytes(&point.x.real, bytes));
}
END_TEST

TEST_SUITE("BLS12-381", the_pairing_is_the_cube_of_the_published_one, hashing_matches_rfc_9380,
           the_pairing_is_bilinear, only_members_of_the_groups_decode)
