#include "engine/base/memory.h"
#include "operators/formats/gpx/point.h"
#include "tests/support/decoding.h"

#define TRACK(points) "<gpx><trk><trkseg>" points "</trkseg></trk></gpx>"
#define POINT(inside) "<trkpt lat='1' lon='2'>" inside "</trkpt>"
#define ROW(elevation, time, segment) \
    "{\"lat\":1,\"lon\":2,\"ele\":" #elevation ",\"time\":" #time ",\"segment\":" #segment "}\n"
#define BARE_ROW(segment) ROW(null, null, segment)

static struct decoded gpx(const char *text)
{
    return decode(&(struct format_options){.format = FORMAT_GPX, .fields = gpx_schema}, string_of(text));
}

static void check_rows(const char *text, const char *rows)
{
    struct decoded decoded = gpx(text);
    ASSERT_THAT(!*decoded.failure && !*decoded.rejected && !*decoded.warnings, "%.900s: %s%s%s", text,
                decoded.failure, decoded.rejected, decoded.warnings);
    ck_assert_str_eq(decoded.rows, rows);
}

START_TEST(segments_count_through_the_file)
{
    check_rows("<gpx><wpt lat='5' lon='5'/><rte><rtept lat='6' lon='6'/></rte>"
               "<trk><trkseg><trkpt lat='1' lon='2'/><trkpt lon='2' lat='1'/></trkseg><trkseg/></trk>"
               "<trk><trkseg><trkpt lat='1' lon='2'/></trkseg></trk></gpx>",
               BARE_ROW(0) BARE_ROW(0) BARE_ROW(2));
}
END_TEST

START_TEST(values_are_read_however_xml_spells_them)
{
    check_rows(
        TRACK("<trkpt lat=' +1.0 ' lon=\"&#50;\"><time>\r\n 1901-12-13T21:45:52.2073437+01:00\r\n</time>"
              "<ele><![CDATA[-3]]><!-- <ele>9</ele> -->.5</ele></trkpt>"),
        ROW(-3.5, "1901-12-13T20:45:52.2073437Z", 0));
    check_rows(TRACK(POINT("<ele>3</ele>") POINT("<ele/><time> </time>") POINT("<ele>NaN</ele>")),
               ROW(3, null, 0) BARE_ROW(0) BARE_ROW(0));
}
END_TEST

START_TEST(only_the_points_own_children_count)
{
    check_rows(TRACK(POINT("<ele>3</ele><extensions><ele>4</ele><time>5</time><trkpt/><trkseg/></extensions>"
                           "<x:ele>6</x:ele><time xmlns='urn:maker'>7</time>") "<extensions><trkpt lat='8' "
                                                                               "lon='8'/></extensions>"),
               ROW(3, null, 0));
    check_rows("<g:gpx xmlns:g='http://www.topografix.com/GPX/1/1'><g:trk><g:trkseg><g:trkpt lat='1' lon='2'>"
               "<g:ele>3</g:ele><ele>4</ele></g:trkpt></g:trkseg></g:trk></g:gpx>",
               ROW(3, null, 0));
    check_rows(TRACK(POINT("<ele xmlns='http://www.topografix.com/GPX/1/0'>3</ele>")), ROW(3, null, 0));
}
END_TEST

START_TEST(the_declared_encoding_does_not_matter)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16", "ISO-8859-1", "windows-1252", "Shift_JIS"};
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        char *text = string_format("\r\n <?xml version='1.0' encoding='%s'?><!DOCTYPE gpx>%s\r\n",
                                   encodings[i], TRACK(POINT("<name>\x80 \xe9 \x81</name><höhe>é</höhe>")));
        check_rows(text, BARE_ROW(0));
        free(text);
    }
}
END_TEST

START_TEST(a_bad_point_is_rejected_with_its_line_and_bytes)
{
    struct decoded decoded = gpx("\n<gpx><trk><trkseg>\r\n"
                                 "<trkpt lat='91' lon='2'/>\r\n"
                                 "<trkpt lat='1' lon='-181'/>\n"
                                 "<trkpt lat='1'/>\n"
                                 "<trkpt lat='1,5' lon='2'/>\n"
                                 "<trkpt lat='1°' lon='2'/>\n"
                                 "<trkpt lat='NaN' lon='2'/>\n"
                                 "<trkpt lat='1' lon='2'>\n<time>noon</time></trkpt>\n"
                                 "<trkpt lat='1' lon='2'><ele>3</ele></trkpt></trkseg>\n"
                                 "<trkpt lat='1' lon='2'/></trk></gpx>");
    ck_assert_str_eq(decoded.rows, ROW(3, null, 0));
    ASSERT_CONTAINS(
        decoded.rejected,
        "3|<trkpt lat='91' lon='2'/>|field 'lat': '91' is not between -90 and 90\n"
        "4|<trkpt lat='1' lon='-181'/>|field 'lon': '-181' is not between -180 and 180\n"
        "5|<trkpt lat='1'/>|field 'lon' is missing\n"
        "6|<trkpt lat='1,5' lon='2'/>|field 'lat': '1,5' has a comma, but GPX has only decimal points\n"
        "7|<trkpt lat='1°' lon='2'/>|field 'lat' has a character that is not ASCII\n"
        "8|<trkpt lat='NaN' lon='2'/>|field 'lat': 'NaN' is not between -90 and 90\n"
        "9|<trkpt lat='1' lon='2'>\n<time>noon</time></trkpt>|field 'time': 'noon' is not");
    ASSERT_CONTAINS(decoded.rejected, "12|<trkpt lat='1' lon='2'/>|the trkpt is not in a trkseg\n");
}
END_TEST

START_TEST(fields_that_are_not_picked_are_not_checked)
{
    struct format_options options = {
        .format = FORMAT_GPX, .fields = FIELDS({"segment", SPATE_INT, NULL}, {"lon", SPATE_FLOAT, NULL})};
    ck_assert_str_eq(decode(&options, string_of(TRACK(POINT("<time>noon</time>")))).rows,
                     "{\"segment\":0,\"lon\":2}\n");
}
END_TEST

START_TEST(what_is_not_gpx_fails_with_its_line_and_cause)
{
    static const char *const cases[][2] = {{"\n\n<gpx>\n<trk></gpx>", "line 4: broken XML: mismatched tag"},
                                           {"<gpx><name>A & B</name></gpx>", "written as &amp;"},
                                           {"<gpx>&outside;</gpx>", "undefined entity"},
                                           {"<gpx/>\n<gpx/>", "line 1: broken XML: more follows </gpx>"},
                                           {"<gpx/>\nrest/of>", "line 1: broken XML: more follows </gpx>"},
                                           {"<kml/>", "line 1: it is not GPX, since it begins with <kml>"},
                                           {"lat,lon\n1,2\n", "line 1: it is not GPX"},
                                           {"<!DOCTYPE gpx [<!ENTITY a 'aa'>]><gpx>&a;</gpx>", "has a DTD"},
                                           {"<!DOCTYPE gpx SYSTEM 'gpx.dtd'><gpx/>", "has a DTD"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *failure = gpx(cases[i][0]).failure;
        ASSERT_CONTAINS(failure, cases[i][1]);
    }
    struct decoded cut = gpx("<gpx><trk><trkseg>" POINT("") "\n<trkpt la");
    ck_assert_str_eq(cut.rows, BARE_ROW(0));
    ck_assert_str_eq(cut.failure, "line 2: broken XML: the file is cut short");
}
END_TEST

START_TEST(a_file_without_track_points_gets_a_warning)
{
    ck_assert_str_eq(gpx("<gpx><wpt/><rte><rtept/><rtept/></rte>\n</gpx>").warnings,
                     "2|the file has no track points (trkpt), and so gives no rows; its route points (2) and "
                     "waypoints (1) are not read\n");
    ck_assert_str_eq(gpx("").warnings, "1|the file has no track points (trkpt), and so gives no rows\n");
}
END_TEST

static struct decoded repeating(const char *start, const char *piece, size_t count, const char *end)
{
    struct buffer text = {0};
    buffer_append_text(&text, start);
    for (size_t i = 0; i < count; i++)
        buffer_append_text(&text, piece);
    buffer_append_text(&text, end);
    struct decoded decoded =
        decode_in_pieces(&(struct format_options){.format = FORMAT_GPX, .fields = gpx_schema},
                         spate_bytes(text.data, text.size), 0);
    buffer_fini(&text);
    return decoded;
}

START_TEST(memory_is_bounded)
{
    static const char digits[] = "0000000000000000000000000000000000000000000000000000000000000000";
    struct decoded decoded = repeating("<gpx><trk><trkseg><trkpt lat='1' lon='2'><ele>", digits, 300000,
                                       "</ele></trkpt>" POINT("") "</trkseg></trk></gpx>");
    ck_assert_str_eq(decoded.rows, BARE_ROW(0));
    ASSERT_CONTAINS(decoded.rejected, "00|field 'ele' is too long\n");
    ck_assert_uint_lt(strlen(decoded.rejected), GPX_MAX_TEXT_BYTES + 100);
    decoded = repeating("<gpx>", "<a>", 1000000, "");
    ASSERT_CONTAINS(decoded.failure, "16 MiB of memory");
    decoded = repeating("<gpx><!--", digits, 300000, "--></gpx>");
    ASSERT_CONTAINS(decoded.failure, "16 MiB of memory");
}
END_TEST

/* As when a file is followed, and its writer pauses after the last byte of a point. */
START_TEST(a_point_comes_as_soon_as_its_last_byte)
{
    static const char text[] = "<gpx><trk><trkseg><trkpt lat='1.0000000000' lon='2.0000000000'/>";
    struct format_options options = {.format = FORMAT_GPX, .fields = gpx_schema};
    struct decoder_position position = {0};
    struct decoder *decoder = decoder_new(&options, &position, decoder_deaf_listener());
    for (size_t size = 0; size < sizeof text; size++) {
        size_t offset = decoder_wanted_offset(decoder);
        spate_batch *rows;
        ck_assert_int_eq(
            decoder_decode(decoder, spate_bytes(text + offset, size - offset), false, 9, &rows, NULL),
            DECODER_HUNGRY);
        ck_assert_int_eq(rows != NULL, size == strlen(text));
        spate_batch_unref(rows);
    }
    decoder_free(decoder);
}
END_TEST

TEST_SUITE("gpx", segments_count_through_the_file, values_are_read_however_xml_spells_them,
           only_the_points_own_children_count, the_declared_encoding_does_not_matter,
           a_bad_point_is_rejected_with_its_line_and_bytes, fields_that_are_not_picked_are_not_checked,
           what_is_not_gpx_fails_with_its_line_and_cause, a_file_without_track_points_gets_a_warning,
           memory_is_bounded, a_point_comes_as_soon_as_its_last_byte)
