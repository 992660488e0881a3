"""URLs, against real streams served on loopback."""

import base64
import contextlib
import itertools
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from siamfda import InputError
from siamfda.cli.run import main
from siamfda.video import live
from siamfda.video.opening import open_source
from siamfda.video.reader import Reader
from tests.helpers import assert_refused, read_rows
from tests.video.clips import NO_B_FRAMES, numbered_picture, shown_number, write_numbered
from tests.video.test_writer import CLICKS, clicks_in, rewrite, write_with_clicks

BOX = ["--box", "10,10,20,12"]


class Handler(BaseHTTPRequestHandler):
    """It asks for a password, and then lets the test's function for the path answer."""

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:hunter2").decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.visit = self.server.visits[self.path] = self.server.visits.get(self.path, 0) + 1
        with contextlib.suppress(ConnectionError):
            self.server.answers[self.path](self)

    def begin(self, content=b"", **headers):
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(content)

    def send_file(self, content):
        self.begin(content, Content_Length=len(content))

    def send_pictures(self, numbers, seconds=0.01):
        """Motion JPEG, as network cameras send it."""
        self.begin(Content_Type="multipart/x-mixed-replace; boundary=frame")
        for number in numbers:
            picture = cv2.imencode(".jpg", numbered_picture(number))[1].tobytes()
            header = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
            self.wfile.write(header + picture + b"\r\n")
            time.sleep(seconds)

    def stall(self):
        self.server.over.wait(30)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(live, "RETRY_SECONDS", 0.02)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.visits, server.answers, server.over = {}, {}, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def url_of(answer, path="/video"):
            server.answers[path] = answer
            return f"http://me:hunter2@127.0.0.1:{server.server_port}{path}"

        yield url_of
        server.over.set()
        server.shutdown()


def drops(request):
    request.send_pictures(range(20 * request.visit - 20, 20 * request.visit))


def stalls(request):
    request.send_pictures(range(30) if request.visit == 1 else [])
    request.stall()


def shown(frames):
    return [shown_number(timed.frame) for timed in frames]


def test_a_stream_reconnects_and_its_password_stays_out(serve, capfd, caplog):
    assert main([serve(drops), *BOX, "--end", "35", "-o", "o.csv"]) == 0
    rows, error = read_rows(Path("o.csv")), capfd.readouterr().err + caplog.text
    assert "is back" in error and "hunter2" not in error
    assert rows[0]["frame"] == "0" and rows[-1]["frame"] == "35"
    assert sorted(float(row["time"]) for row in rows) == [float(row["time"]) for row in rows]


def test_a_wrong_password_is_one_line_without_it(serve, capfd):
    assert_refused(main([serve(drops).replace("hunter2", "wrong3"), *BOX]), capfd, "401", "://***@127.0.0.1")


def test_a_stalled_stream_times_out_and_holds_up_no_other(serve, capfd, tmp_path):
    urls = serve(stalls, "/cam1"), serve(drops, "/cam2")
    assert main([*urls, *BOX, "--end", "50", "--timeout", "1.5", "--output-dir", "out"]) == 1
    error = capfd.readouterr().err
    assert "1 finished" in error and "no frame from" in error
    stalled, healthy = sorted(Path("out").glob("*.csv"), key=lambda path: int(read_rows(path)[-1]["frame"]))
    assert read_rows(healthy)[-1]["frame"] == "50" and len(read_rows(stalled)) > 1
    written = [str(path) + (path.read_text() if path.is_file() else "") for path in tmp_path.rglob("*")]
    assert "hunter2" not in error + "".join(written)


def test_a_slow_consumer_gets_the_first_frame_and_then_the_newest(serve):
    with Reader(open_source(serve(drops)), 0, 15) as reader:
        reader._thread.join()
        assert shown(reader) == [0, 15] and reader.dropped == 14


@pytest.mark.parametrize("first_pictures", [None, 0, 3])
def test_a_stall_on_the_first_connection_reconnects(serve, first_pictures):
    def answer(request):
        if request.visit > 1:
            request.send_pictures(range(100, 140))
        elif first_pictures is not None:
            request.send_pictures(range(first_pictures))
        request.stall()

    assert shown(open_source(serve(answer), timeout=1.2).frames(0, 5))[-1] >= 100


@pytest.mark.parametrize("filler", ["sound", "junk"])
def test_the_time_out_fires_while_anything_but_pictures_arrives(serve, filler):
    def answer(request):
        request.begin()
        with av.open(request.wfile, "w", "mpegts", container_options={"flush_packets": "1"}) as container:
            video = container.add_stream("mpeg2video", 25, width=32, height=32)
            audio = container.add_stream("mp2", 48000, layout="mono")
            for number in range(2000):
                if number < 40 and request.visit == 1:
                    container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
                if number < 40 or filler == "sound":
                    frame = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.int16), layout="mono")
                    frame.sample_rate, frame.pts = 48000, number * 1920
                    container.mux(audio.encode(frame))
                else:
                    request.wfile.write(np.random.default_rng(number).bytes(1000))
                if request.server.over.wait(0.005):
                    return

    frames, served = [], time.monotonic() + 2000 * 0.005
    with pytest.raises(InputError, match=r"no frame from .* for 0.6 s"):
        frames.extend(open_source(serve(answer), timeout=0.6).frames())
    assert len(frames) >= 20 and time.monotonic() < served


def test_motion_jpeg_is_timed_as_it_arrives(serve):
    sent = []

    def numbers():
        for number in range(8):
            sent.append(time.monotonic())
            yield number

    frames = list(open_source(serve(lambda request: request.send_pictures(numbers(), 0.12))).frames(0, 6))
    assert shown(frames) == list(range(7))
    assert frames[6].time == pytest.approx(sent[6] - sent[0], abs=0.2)


def test_live_hls_loses_no_frame_to_a_consumer_that_keeps_up(serve):
    write_numbered(
        "live.m3u8", 100, options=NO_B_FRAMES, muxer={"hls_time": "0.8", "hls_flags": "omit_endlist"}
    )
    for path in Path().glob("live*"):
        serve(lambda request, content=path.read_bytes(): request.send_file(content), f"/{path}")  # noqa: B008
    source, frames = open_source(serve(drops).replace("/video", "/live.m3u8")), []
    with Reader(source, 0, 49) as reader:
        for timed in reader:
            frames.append(timed)
            time.sleep(0.004)
    assert source.live and shown(frames) == list(range(40, 90))


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.h264"])
@pytest.mark.parametrize("states_length", [True, False])
def test_a_file_on_a_server_is_read_once_and_whole(serve, name, states_length):
    content = write_numbered(name, 40).read_bytes()
    url = serve(lambda request: request.send_file(content) if states_length else request.begin(content))
    with Reader(open_source(url)) as reader:
        assert shown(itertools.islice(reader, 50)) == list(range(40))


def test_a_download_that_breaks_off_is_damage(serve):
    content = write_numbered("a.ts", 80).read_bytes()
    url = serve(lambda request: request.begin(content[: len(content) // 2], Content_Length=len(content)))
    with pytest.raises(InputError, match="cut short"):
        list(open_source(url, timeout=1).frames())


def test_a_file_on_a_server_keeps_its_sound(serve):
    content = Path(write_with_clicks("a.mkv", "pcm_s16le", 8000)).read_bytes()
    assert rewrite(serve(lambda request: request.send_file(content)), 50) == []
    assert clicks_in("out.mp4")[0] == pytest.approx([time - 2 for time in CLICKS[1:]], abs=0.003)


def serve_rtsp(listener):
    """The least of RTSP: MPEG-4 video in RTP, interleaved on the one connection."""
    connection, _ = listener.accept()
    description = "v=0\r\ns=-\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 MP4V-ES/90000\r\n"
    answers = {
        "DESCRIBE": f"Content-Length: {len(description)}\r\n\r\n{description}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;interleaved=0-1\r\n\r\n",
    }
    with connection, contextlib.suppress(ConnectionError):
        method = ""
        while method != "PLAY":
            request = connection.recv(4096).decode()
            method, sequence = request.split()[0], request.split("CSeq: ")[1].split()[0]
            connection.sendall(
                (f"RTSP/1.0 200 OK\r\nCSeq: {sequence}\r\n" + answers.get(method, "\r\n")).encode()
            )
        codec = av.CodecContext.create("mpeg4", "w")
        codec.height, codec.width = numbered_picture(0).shape
        codec.pix_fmt, codec.framerate, codec.bit_rate = "yuv420p", 25, 10**6
        number = 0
        for index in range(60):
            for packet in map(
                bytes, codec.encode(av.VideoFrame.from_ndarray(numbered_picture(index), "gray"))
            ):
                for start in range(0, len(packet), 1400):
                    marker, number = 0x80 * (start + 1400 >= len(packet)), number + 1
                    rtp = (
                        struct.pack(">BBHII", 0x80, 96 | marker, number, 3600 * index, 1)
                        + packet[start : start + 1400]
                    )
                    connection.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
            time.sleep(0.01)


@pytest.mark.filterwarnings("error")
def test_rtsp():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_rtsp, args=[listener], daemon=True).start()
        frames = list(open_source(f"rtsp://127.0.0.1:{listener.getsockname()[1]}/live").frames(0, 40))
    assert shown(frames) == list(range(41)) and frames[40].time == pytest.approx(1.6, abs=0.05)
