// A whole recording with its hits and marks. A click plays, and a drag makes a new moment.

import { byId, call, clock, isPlaying, opening, play, stop } from "./server.js";

const PLAYED_SECONDS = 30;
const RANGE_DB = 50;
const DRAG_PIXELS = 4;
const MOST_ZOOM = 256;
const KINDS = { true: "right", false: "wrong" };

export class Timeline {
  /** `page` has the calls `open` and `report`. */
  constructor(page) {
    Object.assign(this, { page, track: byId("track"), zoom: 1, position: 0, latest: 0, query: "" });
    const options = Object.entries(opening.files).map(([file, { name }]) => new Option(name, file));
    for (const option of options) byId("recording").append(option);
    byId("recording").onchange = () => this.show(this.query).catch(page.report);
    byId("zoom-in").onclick = () => this.zoomBy(2);
    byId("zoom-out").onclick = () => this.zoomBy(0.5);
    byId("listen").onclick = () => (isPlaying(this) ? stop() : this.playFrom(this.position));
    this.track.onpointerdown = (event) => event.target.matches("button") || this.drag(event);
  }

  get file() {
    return Number(byId("recording").value);
  }

  get seconds() {
    return opening.files[this.file].seconds;
  }

  /** Turns to a card's recording, unless someone is listening to this one. */
  follow(file) {
    if (file === this.file || isPlaying(this)) return;
    byId("recording").value = file;
    this.show(this.query).catch(this.page.report);
  }

  async show(query) {
    const turn = ++this.latest;
    this.query = query;
    const { levels, spans } = await (await call("timeline", { query, file: this.file })).json();
    if (turn !== this.latest) return;
    const loudest = Math.max(...levels);
    const outline = levels.map((level) => `V${Math.min(loudest - level, RANGE_DB)}h1`).join("");
    byId("levels").setAttribute("viewBox", `0 0 ${levels.length} ${RANGE_DB}`);
    byId("levels").firstElementChild.setAttribute("d", `M0 ${RANGE_DB}${outline}V${RANGE_DB}z`);
    byId("spans").replaceChildren(...spans.map((span) => this.button(span)));
    this.showPosition(Math.min(this.position, this.seconds));
  }

  button(span) {
    const kind = KINDS[span.right] ?? "unmarked";
    const title = `${clock(span.start)}, ${kind}`;
    const button = Object.assign(document.createElement("button"), { className: `is-${kind}`, title });
    button.onclick = () => this.page.open(span);
    return this.placed(button, span);
  }

  placed(element, { start, end }) {
    element.style.left = `${(100 * start) / this.seconds}%`;
    element.style.width = `${(100 * (end - start)) / this.seconds}%`;
    return element;
  }

  at(event) {
    const { left, width } = this.track.getBoundingClientRect();
    return Math.max(0, Math.min((event.clientX - left) / width, 1)) * this.seconds;
  }

  drag(down) {
    const first = this.at(down);
    const span = (event) => {
      const [start, end] = [first, this.at(event)].sort((a, b) => a - b);
      return { file: this.file, start, end };
    };
    this.track.setPointerCapture(down.pointerId);
    this.track.onpointermove = (event) => (this.placed(byId("dragged"), span(event)).hidden = false);
    this.track.onpointerup = this.track.onpointercancel = (event) => {
      this.track.onpointermove = this.track.onpointerup = this.track.onpointercancel = null;
      byId("dragged").hidden = true;
      if (event.type === "pointercancel") return;
      if (Math.abs(event.clientX - down.clientX) < DRAG_PIXELS) this.playFrom(first);
      else this.page.open({ ...span(event), id: "" });
    };
  }

  playFrom(start) {
    const end = Math.min(start + PLAYED_SECONDS / opening.files[this.file].playingSlow, this.seconds);
    if (end - start < 0.01) return this.showPosition(0), stop();
    const show = (seconds) => {
      byId("listen").textContent = seconds === null ? "Play" : "Stop";
      if (seconds !== null) this.showPosition(seconds);
    };
    play(this, { file: this.file, start, end }, show, () => this.playFrom(end)).catch(this.page.report);
  }

  showPosition(seconds) {
    this.position = seconds;
    byId("position").textContent = `${clock(seconds)} of ${clock(this.seconds)}`;
    byId("cursor").style.left = `${Math.min((100 * seconds) / this.seconds, 100)}%`;
  }

  zoomBy(factor) {
    this.zoom = Math.max(1, Math.min(this.zoom * factor, MOST_ZOOM));
    this.track.style.width = `${100 * this.zoom}%`;
    byId("cursor").scrollIntoView({ inline: "center", block: "nearest" });
  }
}
