#include "engine/topology/catalog.h"

#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/random.h"
#include "engine/topology/library.h"
#include "tests/support/plans.h"

static struct arena arena;
static struct error error;

static const char *library_path(const char *name)
{
    const char *build = getenv("SPATE_BUILD");
    return arena_format(&arena, "%s/tests/libraries/%s.so", build ? build : "build", name);
}

static const char *write_file(const char *folder, const char *name, const void *bytes, size_t size)
{
    const char *path = arena_format(&arena, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    ASSERT_THAT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write %s", path);
    return path;
}

static struct buffer library_bytes(void)
{
    struct buffer bytes = {0};
    ASSERT_OK(file_read(library_path("descriptors"), PLAN_MAX_LIBRARY_BYTES, &bytes, &error), &error);
    return bytes;
}

static void assert_not_loaded(const char *path, const char *name, const char *part)
{
    spate_operator descriptor;
    ck_assert_int_eq(catalog_load(path, "./mine.so", name, &descriptor, &error), ERROR_INVALID);
    ck_assert_int_eq(error.code, ERROR_INVALID);
    ASSERT_CONTAINS(error.message, part);
}

START_TEST(descriptors_of_other_sizes_are_adapted)
{
    spate_operator descriptor;
    memset(&descriptor, 0xFF, sizeof descriptor);
    ASSERT_OK(catalog_load(library_path("descriptors"), "", "older", &descriptor, &error), &error);
    ck_assert(descriptor.state_version == 0 && !descriptor.migrate);
    ck_assert_int_eq(descriptor.execute(NULL, NULL), SPATE_OK); /* so the library is still loaded */
    ASSERT_OK(catalog_load(library_path("descriptors"), "", "newer", &descriptor, &error), &error);
    ck_assert_uint_eq(descriptor.state_version, 7);
}
END_TEST

START_TEST(faulty_descriptors_are_refused)
{
    const char *path = library_path("descriptors");
    assert_not_loaded(path, "future", "built for version 2 of spate.h");
    assert_not_loaded(path, "tiny", "too small");
    assert_not_loaded(path, "idle", "needs either execute or execute_batch");
    assert_not_loaded(path, "dry", "needs next_tuple");
    assert_not_loaded(path, "mistyped", "in its outputs: the field 'n' has the unknown type 'integer'");
    assert_not_loaded(path, "unsized", "the option 'limit' lies outside options_size");
    assert_not_loaded(path, "taly", "./mine.so has no operator 'taly'; did you mean 'tally'?");
}
END_TEST

START_TEST(files_that_cannot_be_loaded_say_why)
{
    const char *folder = scratch_folder();
    struct buffer bytes = library_bytes();
    assert_not_loaded(library_path("absent"), "x", "No such file");
    assert_not_loaded(library_path("unresolved"), "needy", "spate_not_there");
    assert_not_loaded(write_file(folder, "text.so", "int x;", 6), "x", "not a shared library");
    assert_not_loaded(write_file(folder, "short.so", bytes.data, 2000), "tally", "cut short");
    bytes.data[offsetof(Elf64_Ehdr, e_machine)] ^= 1;
    assert_not_loaded(write_file(folder, "foreign.so", bytes.data, bytes.size), "tally",
                      "another kind of processor");
    buffer_fini(&bytes);
}
END_TEST

START_TEST(listing_survives_damaged_tables)
{
    const char *folder = scratch_folder(), **names;
    struct buffer bytes = library_bytes();
    uint64_t seed = 1;
    int listed = 0;
    for (int round = 0; round < 300; round++) {
        char *copy = memory_copy(bytes.data, bytes.size);
        for (int i = 0; i < 30; i++) { /* the tables are at the two ends */
            size_t at = random_below(&seed, 2500);
            copy[i % 6 ? bytes.size - 1 - at : at] = (char)random_next(&seed);
        }
        const char *path = write_file(folder, "damaged.so", copy, bytes.size);
        if (library_list(path, &arena, &names, &error) == 0)
            listed += *names != NULL;
        else
            ck_assert_int_eq(error.code, ERROR_INVALID);
        unlink(path);
        free(copy);
    }
    ck_assert(listed > 0 && listed < 300);
    buffer_fini(&bytes);
}
END_TEST

START_TEST(a_library_is_shipped_once_and_loaded_from_its_copy)
{
    static const char yaml[] =
        WITH_SOURCE "  a: {use: ./mine.so:tally, from: s}\n  b: {use: mine.so:tally, from: a}\n";
    const char *folder = arena_text(&arena, scratch_folder());
    struct buffer bytes = library_bytes();
    const char *original = write_file(folder, "mine.so", bytes.data, bytes.size);
    struct plan_environment environment = {.builtins = planned_operators};
    Spate__Source *source;
    struct plan *plan;
    ASSERT_OK(topology_source_read(write_file(folder, "my job.v2.yaml", yaml, strlen(yaml)), NULL, 0, &source,
                                   &error),
              &error);

    environment.library_folder = folder;
    ck_assert_int_eq(plan_new(source, &environment, &plan, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, ":3: operator 'a': ./mine.so was not shipped");

    environment.library_folder = NULL;
    ASSERT_OK(plan_new(source, &environment, &plan, &error), &error);
    ck_assert_str_eq(plan->name, "my_job.v2");
    ASSERT_OK(source_attach_libraries(source, plan, &error), &error);
    plan_free(plan);
    ck_assert(source->n_libraries == 1 && source->libraries[0]->content.len == bytes.size);

    unlink(original);
    write_file(folder, "0.so", source->libraries[0]->content.data, bytes.size);
    environment.library_folder = folder;
    ASSERT_OK(plan_new(source, &environment, &plan, &error), &error);
    ck_assert_str_eq(schema_spelled(&plan->operators[2].streams[0].schema), "word: string, n: int");
    plan_free(plan);
    source_free(source);
    buffer_fini(&bytes);
}
END_TEST

START_TEST(a_source_needs_a_file_and_whole_definitions)
{
    Spate__Source *source;
    const char *path = write_file(scratch_folder(), "a.yaml", "", 0);
    char *definitions[] = {(char[]){"a=b=c"}, (char[]){"plain"}};
    ASSERT_OK(topology_source_read(path, definitions, 1, &source, &error), &error);
    ck_assert_str_eq(source->definitions[0]->value, "b=c");
    source_free(source);
    ck_assert_int_eq(topology_source_read(path, definitions, 2, &source, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "-D takes NAME=VALUE");
    ck_assert_int_eq(topology_source_read(library_path("absent"), NULL, 0, &source, &error), ERROR_INVALID);
    REFUSED(3, "as in ./mine.so:NAME", WITH_SOURCE "  a: {use: ./mine.so, from: s}");
}
END_TEST

TEST_SUITE("catalog", descriptors_of_other_sizes_are_adapted, faulty_descriptors_are_refused,
           files_that_cannot_be_loaded_say_why, listing_survives_damaged_tables,
           a_library_is_shipped_once_and_loaded_from_its_copy, a_source_needs_a_file_and_whole_definitions)
