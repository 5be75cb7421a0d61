"""The pages, in a real browser."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import bioskel
from bioskel.simulation import as_kinect25
from kinematics import joints
from tests.support import stroll, take

HOSTILE_NAME = "<!--<script><img src=x onerror=alert(1)>{{data}}.npy"
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
# From 120 s, with a pause after frame 99.
TIMES = 120 + np.arange(150) / 30 + 2.0 * (np.arange(150) > 99)


@pytest.fixture(scope="module")
def visit():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    errors = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)

        def open_page(path, **device):
            page = browser.new_context(offline=True, **device).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(path.as_uri())
            return page

        yield open_page
    assert not errors


@pytest.fixture(scope="module")
def squat(tmp_path_factory):
    """Nobody is there for a second, the left shank is lost for 8 frames, and there are no hands."""
    points = as_kinect25(take(frames=150))
    points[:30], points[50:58, joints("ankle_left", "foot_left")] = np.nan, np.nan
    points[:, joints("hand")] = np.nan
    recording = replace(bioskel.read(points), path=Path(HOSTILE_NAME), times=TIMES)
    recovered = bioskel.recover(recording)
    bioskel.view(recording, recovered, path := tmp_path_factory.mktemp("page") / "page.html")
    return path, recovered


def picture(page, name="recovered"):
    return page.evaluate(f"$('{name}').toDataURL()")


def go_to(page, frame):
    page.locator("#time").fill(str(frame))


def test_it_keeps_the_files_clock_and_name_and_needs_no_network(visit, squat):
    page = visit(squat[0])
    assert not re.search(r"https?://", squat[0].read_text())
    assert page.inner_text("h1") == HOSTILE_NAME
    assert page.inner_text("#clock") == "frame 30, 121.000 s"
    assert page.inner_text(".notice") == "Nobody is tracked before 121.000 s."
    go_to(page, 3)
    assert "Nobody" in page.inner_text("#now") and page.inner_text(".value") == "absent"
    page.click("#play")
    page.wait_for_function("() => state.frame > 5")


def test_what_was_mended_or_never_seen_is_named_and_drawn_apart(visit, squat):
    page = visit(squat[0])
    page.click("#mendedCount")
    page.get_by_text("121.667 s to 121.900 s: left ankle, left foot").click()
    assert page.inner_text("#now") == "Mended here: left ankle, left foot."
    assert page.inner_text(".value").endswith("inferred")
    solid, dotted = page.evaluate("charts[0].data.slice(1, 3)")
    assert solid[53] is None and dotted[53] > 0 and solid[70] > 0 and dotted[70] is None
    assert solid[100] is None and dotted[100] is None and solid[101] > 0
    page.select_option("#angle", "wrist_flexion_left")
    assert page.inner_text(".value") == "not tracked"


def test_peaks_are_exact_and_curves_are_overlaid(visit, squat):
    page, hip = visit(squat[0]), squat[1].degrees("hip_flexion_right")[0]
    page.select_option("#overlay", "hip_flexion_right")
    peak = np.nanargmax(hip)
    page.get_by_text(f"{hip[peak]:.1f}° at {TIMES[peak]:.3f} s").click()
    assert page.inner_text("#clock").startswith(f"frame {peak},")
    assert page.locator(".value").count() == 2
    place = page.evaluate(f"charts[0].valToPos({TIMES[40] - 0.012}, 'x')")
    page.locator("#curve .u-over").click(position={"x": place, "y": 50})
    assert page.inner_text("#clock").startswith("frame 40,")


def test_an_extreme_is_the_curves_own_and_says_if_it_is_inferred(visit, squat, tmp_path):
    recovered, knee = squat[1], squat[1].degrees("knee_flexion_left")[0]
    valid = recovered.valid & ~(knee > 60)[:, None]
    bioskel.view(
        recovered.as_recording(tmp_path), replace(recovered, valid=valid), tmp_path / "a.html"
    )
    peak = np.nanargmax(knee)
    shown = visit(tmp_path / "a.html").inner_text("#readings")
    assert f"{knee[peak]:.1f}° at {TIMES[peak]:.3f} s, inferred" in shown


def test_back_shows_the_curve_that_it_names(visit, squat):
    page = visit(squat[0])
    page.select_option("#angle", "elbow_flexion_right")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#angle") == "elbow_flexion_right"
    assert "right elbow flexion" in page.inner_text("#readings")
    assert page.inner_text(".value").startswith("15.0°")


def test_a_keyboard_turns_zooms_and_steps(visit, squat):
    page = visit(squat[0])
    seen = {picture(page)}
    for target, key in (("#recovered", "ArrowLeft"), ("#recovered", "+"), ("#time", "ArrowRight")):
        page.press(target, key)
        seen.add(picture(page))
    assert len(seen) == 4 and page.inner_text("#clock").startswith("frame 31,")


def test_on_a_phone_a_swipe_scrolls_and_fingers_turn_and_zoom(visit, squat):
    page = visit(squat[0], **PHONE)
    assert page.locator("#time").bounding_box()["width"] > 300
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    screen, box = page.context.new_cdp_session(page), page.locator("#recovered").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def swipe(*moves):
        for k in range(7):
            points = [{"x": x + dx * (1 + k), "y": y + dy * (1 + k)} for dx, dy in moves]
            event = {"type": "touchMove" if k else "touchStart", "touchPoints": points}
            screen.send("Input.dispatchTouchEvent", event)
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return page.evaluate("camera")

    start = page.evaluate("camera")
    assert swipe((8, 0))["yaw"] > start["yaw"] + 0.2
    assert swipe((8, 0), (-8, 0))["zoom"] > 2
    assert swipe((0, -15))["pitch"] == start["pitch"]
    page.wait_for_function("() => scrollY > 30")


def test_every_frame_of_a_long_recording_is_reached(visit, squat, tmp_path):
    recovered, frames = squat[1], 30 + np.arange(10_500) % 60
    tracks = {
        k: x[:, frames]
        for k, x in vars(recovered).items()
        if getattr(x, "shape", ())[:2] == (1, 150)
    }
    long = replace(recovered, **tracks, times=np.arange(len(frames)) / 90)
    bioskel.view(long.as_recording(Path("long")), long, tmp_path / "long.html")
    page = visit(tmp_path / "long.html")
    go_to(page, 10_333)
    for _ in range(4):
        page.click("#zoomIn")
    low, high = page.evaluate("[charts[1].scales.x.min, charts[1].scales.x.max]")
    assert low < 10_333 / 90 < high < low + 2 and page.inner_text("#clock").startswith(
        "frame 10333,"
    )
    box = page.locator("#curve .u-over").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 9)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 3, box["y"] + 9, steps=3)
    page.mouse.up()
    assert page.evaluate("charts[0].scales.x.max") < low + 0.6


def test_two_people_are_named_and_stay_in_view_and_a_walk_has_its_cycle(visit, tmp_path):
    apart = np.stack([take(frames=180) + [1, 0, 0], stroll()])
    np.save(tmp_path / "two.npy", np.stack([as_kinect25(x) for x in apart]))
    bioskel.report(tmp_path, tmp_path / "report")
    page = visit(tmp_path / "report" / "index.html")
    page.wait_for_selector(".cycle canvas")
    assert page.locator(".cycle").count() == 3
    page.get_by_text("Open its page").first.click()
    go_to(page, 179)
    assert "Body 1" in page.inner_text("#readings") and "Body 2" in page.inner_text("#readings")
    places = page.evaluate(
        "bodies.flatMap(b => data.joints.map((_, j) =>"
        " projector(500, 340)(pointOf('recovered', b, 179, j))))"
    )
    assert (np.array(places) > 0).all() and (np.array(places) < [500, 340]).all()


def test_it_works_inline_in_a_notebook_and_cannot_reach_it(visit, tmp_path):
    recovered = bioskel.load_recovered(Path(__file__).parent / "format-1" / "recovered.npz")
    name = '"><' + HOSTILE_NAME
    inline = bioskel.view(recovered.as_recording(Path(name)), recovered)
    assert len(repr(inline)) < 100
    (notebook := tmp_path / "notebook.html").write_bytes(inline._repr_html_().encode("utf-8-sig"))
    page = visit(notebook)
    assert page.locator("body > *").count() == 1
    frame = page.frames[1]
    assert frame.inner_text("h1") == name and frame.evaluate("origin") == "null"
    go_to(frame, 1)
    frame.evaluate("remember()")
    assert frame.inner_text("#clock").startswith("frame 1,")
