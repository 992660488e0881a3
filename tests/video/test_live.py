"""Live sources, against real streams served on loopback."""

import base64
import contextlib
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import cv2
import pytest

from siamfda.cli.run import main
from siamfda.video.opening import open_source
from siamfda.video.reader import END, START, Reader
from tests.helpers import SCENE, assert_refused, box_text, iou, read_rows, row_boxes, write_clip

BOX = ["--box", box_text(SCENE.box(0))]
PICTURES = [cv2.imencode(".jpg", SCENE.frame(index // 4))[1].tobytes() for index in range(40)]


class Handler(BaseHTTPRequestHandler):
    """Motion JPEG, as network cameras send it. The path says how it goes wrong after 20 frames."""

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:hunter2").decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        if self.path == "/file.mkv":
            self.send_header("Content-Length", len(content := Path("file.mkv").read_bytes()))
            self.end_headers()
            self.wfile.write(content)
            return
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        visit = self.server.visits[self.path] = self.server.visits.get(self.path, 0) + 1
        with contextlib.suppress(ConnectionError):
            for picture in [] if visit > 1 and self.path == "/stalls" else PICTURES[20 * (visit > 1) :][:20]:
                self.wfile.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                    % (len(picture), picture)
                )
                time.sleep(0.02)
        if self.path == "/stalls":
            self.server.over.wait(30)

    def log_message(self, *_):
        pass


@pytest.fixture
def url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.visits, server.over = {}, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}"
        server.over.set()
        server.shutdown()


def test_a_stream_reconnects_and_its_password_stays_out(url, capfd, caplog):
    assert main([f"{url}/drops", *BOX, "--end", "35", "-o", "o.csv"]) == 0
    rows, error = read_rows(Path("o.csv")), capfd.readouterr().err + caplog.text
    assert "is back" in error and "frames dropped" in error and "hunter2" not in error
    assert (
        rows[0]["frame"] == "0" and rows[-1]["frame"] == "35" and iou(row_boxes(rows)[-1], SCENE.box(8)) > 0.6
    )
    assert sorted({float(row["time"]) for row in rows}) == [float(row["time"]) for row in rows]


def test_a_slow_consumer_gets_the_first_frame_and_then_the_newest(url):
    reader = Reader(open_source(f"{url}/stalls", timeout=1), START, END, threading.Event())
    reader._thread.join()
    first, newest = reader.take(), reader.take()
    assert (
        first.number == 0
        and newest.number >= 18
        and reader.dropped == newest.number - 1
        and reader.take() is None
    )


def test_a_stalled_stream_times_out_and_holds_up_no_other(url, capfd, tmp_path):
    assert (
        main([f"{url}/stalls", f"{url}/drops", *BOX, "--end", "30", "--timeout", "4", "--output-dir", "out"])
        == 1
    )
    error = capfd.readouterr().err
    assert "1 finished" in error and "no frame from" in error
    stalled, healthy = sorted(Path("out").glob("*.csv"), key=lambda path: int(read_rows(path)[-1]["frame"]))
    assert read_rows(healthy)[-1]["frame"] == "30" and len(read_rows(stalled)) > 1
    written = [str(path) + (path.read_text() if path.is_file() else "") for path in tmp_path.rglob("*")]
    assert "hunter2" not in error + "".join(written)


def test_a_file_on_a_server_loses_no_frame(url):
    write_clip(Path("file.mkv"), 30)
    assert main([f"{url}/file.mkv", *BOX, "-o", "o.csv"]) == 0
    assert len(read_rows(Path("o.csv"))) == 30


def test_a_wrong_password_is_one_line_without_it(url, capfd):
    status = main([url.replace("hunter2", "wrong3") + "/drops", *BOX])
    assert_refused(status, capfd, "401", "://***@127.0.0.1")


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
        codec.width, codec.height, codec.pix_fmt, codec.framerate, codec.bit_rate = (
            640,
            360,
            "yuv420p",
            25,
            10**6,
        )
        number = 0
        for index in range(100):
            for packet in map(
                bytes, codec.encode(av.VideoFrame.from_ndarray(SCENE.frame(index // 4), "bgr24"))
            ):
                for start in range(0, len(packet), 1400):
                    marker, number = 0x80 * (start + 1400 >= len(packet)), number + 1
                    rtp = (
                        struct.pack(">BBHII", 0x80, 96 | marker, number, 3600 * index, 1)
                        + packet[start : start + 1400]
                    )
                    connection.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
            time.sleep(0.02)


def test_rtsp():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_rtsp, args=[listener], daemon=True).start()
        assert (
            main([f"rtsp://127.0.0.1:{listener.getsockname()[1]}/live", *BOX, "--end", "60", "-o", "o.csv"])
            == 0
        )
    rows = read_rows(Path("o.csv"))
    assert rows[-1]["frame"] == "60" and iou(row_boxes(rows)[-1], SCENE.box(15)) > 0.6
