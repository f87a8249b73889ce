#include "operators/files/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/file.h"
#include "engine/base/memory.h"
#include "operators/files/compression.h"
#include "tests/support/suite.h"

#define BYTES(text) ((spate_string){text, sizeof(text) - 1})

static struct buffer content;
static struct error error;

static const char *scratch_path(void)
{
    static struct buffer path;
    path.size = 0;
    buffer_printf(&path, "%s/input", scratch_folder());
    return buffer_text(&path);
}

static const char *content_from(struct source *source, uint64_t offset)
{
    bool is_last;
    spate_string view = source_view(source, offset, &is_last);
    content.size = 0;
    buffer_append(&content, view.data, view.size);
    return buffer_text(&content);
}

/* What the file gives from `offset` on, or the error. */
static const char *read_file(spate_string bytes, const char *encoding, bool raw, uint64_t offset)
{
    const char *path = scratch_path();
    int descriptor = creat(path, 0600);
    ck_assert_int_eq(file_write_all(descriptor, bytes.data, bytes.size), 0);
    close(descriptor);
    struct source *source = source_open(path, encoding, raw, &error);
    ck_assert_ptr_nonnull(source);
    bool is_last = false;
    enum source_result result = SOURCE_READ;
    while (source_view(source, offset, &is_last), !is_last && result == SOURCE_READ)
        result = source_read(source, &error);
    const char *text = result == SOURCE_READ ? content_from(source, offset) : error.message;
    source_close(source);
    return text;
}

START_TEST(encodings_become_utf8_without_a_mark)
{
    const spate_string files[] = {BYTES("x,\u00e9"),
                                  BYTES("\xef\xbb\xbfx,\u00e9"),
                                  BYTES("\xff\xfex\0,\0\xe9\0"),
                                  BYTES("\xfe\xff\0x\0,\0\xe9"),
                                  BYTES("x\0,\0\xe9\0"),
                                  BYTES("\xff\xfe\0\0x\0\0\0,\0\0\0\xe9\0\0\0")};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        ck_assert_str_eq(read_file(files[i], NULL, false, 0), "x,\u00e9");
        ck_assert_str_eq(read_file(files[i], NULL, false, 2), "\u00e9");
    }
    ck_assert_str_eq(read_file(BYTES("\x80\x81!"), "windows-1252", false, 0), "\u20ac\xff!");
    ck_assert_str_eq(read_file(BYTES("\xff\xfe\0\xdcx\0y"), NULL, false, 0), "\xffx\xff");
    ck_assert_str_eq(read_file(BYTES("\xef\xbb\xbfx"), NULL, true, 0), "\xef\xbb\xbfx");
    ck_assert_str_eq(read_file(BYTES("P"), NULL, false, 0), "P");
    ck_assert_str_eq(read_file(BYTES(""), NULL, false, 0), "");
}
END_TEST

START_TEST(files_that_cannot_be_unpacked_are_named_as_such)
{
    ASSERT_CONTAINS(read_file(BYTES("BZh91AY&SY"), NULL, true, 0), "is compressed with bzip2");
    ASSERT_CONTAINS(read_file(BYTES("PK\x03\x04..."), NULL, false, 0), "export it as CSV");
}
END_TEST

static void append_member(struct buffer *file, enum compression compression, spate_string text)
{
    struct packer *packer = packer_new(compression);
    spate_string member = packer_pack(packer, text);
    buffer_append(file, member.data, member.size);
    packer_free(packer);
}

START_TEST(compressed_members_are_read_as_one_text_from_any_offset)
{
    for (enum compression kind = COMPRESSION_GZIP; kind <= COMPRESSION_ZSTD; kind++) {
        struct buffer file = {0}, text = {0};
        if (kind == COMPRESSION_ZSTD)
            buffer_append(&file, "P*M\x18\x01\0\0\0!", 9);
        append_member(&file, kind, BYTES("\xef\xbb"));
        append_member(&file, kind, BYTES(""));
        buffer_printf(&text, "\xbf%*s", (1 << 20) - 3, "middle");
        append_member(&file, kind, (spate_string){text.data, text.size});
        append_member(&file, kind, BYTES(" end"));
        if (kind == COMPRESSION_GZIP)
            buffer_append(&file, "\0\0\0", 3);
        ck_assert_str_eq(read_file((spate_string){file.data, file.size}, NULL, false, (1 << 20) - 9),
                         "middle end");
        buffer_append_text(&file, "stray");
        ASSERT_CONTAINS(read_file((spate_string){file.data, file.size}, NULL, false, 0), "cannot read");
        buffer_fini(&file);
        buffer_fini(&text);
    }
}
END_TEST

START_TEST(a_compressed_file_cut_or_changed_anywhere_is_not_misread)
{
    const char *text = "one,two\none,three\none,two\n";
    for (enum compression kind = COMPRESSION_GZIP; kind <= COMPRESSION_ZSTD; kind++) {
        struct buffer file = {0};
        append_member(&file, kind, spate_text(text));
        for (size_t at = COMPRESSION_MAGIC_BYTES; at < file.size; at++) {
            ASSERT_CONTAINS(read_file((spate_string){file.data, at}, NULL, false, 0), "it is cut short");
            file.data[at] ^= 4;
            const char *result = read_file((spate_string){file.data, file.size}, NULL, false, 0);
            ASSERT_THAT(strcmp(result, text) == 0 || strstr(result, "cannot read"), "byte %zu: %s", at,
                        result);
            file.data[at] ^= 4;
        }
        buffer_fini(&file);
    }
}
END_TEST

START_TEST(a_bomb_is_unpacked_a_little_at_a_time)
{
    enum {
        BOMB_BYTES = 16 << 20
    };
    char *zeros = memory_new(BOMB_BYTES, 1);
    for (enum compression kind = COMPRESSION_GZIP; kind <= COMPRESSION_ZSTD; kind++) {
        struct buffer file = {0};
        append_member(&file, kind, (spate_string){zeros, BOMB_BYTES});
        const char *path = scratch_path();
        ASSERT_OK(file_replace(path, file.data, file.size, 0600, &error), &error);
        struct source *source = source_open(path, NULL, true, &error);
        uint64_t offset = 0;
        for (bool is_last = false; !is_last;) {
            ck_assert_int_eq(source_read(source, &error), SOURCE_READ);
            size_t size = source_view(source, offset, &is_last).size;
            ck_assert_uint_le(size, 256 << 10);
            source_view(source, offset += size, &is_last);
        }
        ck_assert_uint_eq(offset, BOMB_BYTES);
        source_close(source);
        buffer_fini(&file);
    }
    free(zeros);
    ASSERT_CONTAINS(read_file(BYTES("\x28\xb5\x2f\xfd\0\xa0\1\0\0"), NULL, false, 0), "the limit of 128 MiB");
}
END_TEST

START_TEST(reading_resumes_far_into_a_file_unless_that_has_shrunk)
{
    struct buffer file = {0};
    buffer_printf(&file, "\xef\xbb\xbf%1000000s", "end");
    spate_string bytes = {file.data, file.size};
    ck_assert_str_eq(read_file(bytes, NULL, false, 999997), "end");
    ck_assert_str_eq(read_file(bytes, "latin1", false, 1000000), "");
    ASSERT_CONTAINS(read_file(bytes, NULL, false, 1000001), "is now shorter");
    buffer_fini(&file);
}
END_TEST

START_TEST(a_fifo_never_blocks_and_may_cut_a_character)
{
    const char *path = scratch_path();
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    struct source *source = source_open(path, NULL, false, &error);
    ck_assert_int_eq(source_read(source, &error), SOURCE_BLOCKED);
    int writer = open(path, O_WRONLY);
    spate_string bytes = BYTES("\xff\xfex\0\x3d\xd8\0\xde\n\0");
    for (size_t i = 0; i < bytes.size; i++) {
        ck_assert_int_eq(write(writer, bytes.data + i, 1), 1);
        ck_assert_int_eq(source_read(source, &error), SOURCE_READ);
        ck_assert_int_eq(source_read(source, &error), SOURCE_BLOCKED);
    }
    ck_assert_str_eq(content_from(source, 0), "x\U0001f600\n");
    close(writer);
    ck_assert_int_eq(source_read(source, &error), SOURCE_READ);
    bool is_last;
    source_view(source, 0, &is_last);
    ck_assert(is_last);
    source_close(source);
}
END_TEST

TEST_SUITE("source", encodings_become_utf8_without_a_mark, files_that_cannot_be_unpacked_are_named_as_such,
           compressed_members_are_read_as_one_text_from_any_offset,
           a_compressed_file_cut_or_changed_anywhere_is_not_misread, a_bomb_is_unpacked_a_little_at_a_time,
           reading_resumes_far_into_a_file_unless_that_has_shrunk,
           a_fifo_never_blocks_and_may_cut_a_character)
