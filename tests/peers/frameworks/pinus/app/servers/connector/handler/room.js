const { seen, delay } = require("../../../../../game");

class Room {
  constructor(app) {
    this.app = app;
    this.sessions = new Set();
  }

  async join({ name }, session) {
    seen.joins++;
    await session.abind(name);
    this.sessions.add(session.id);
    session.on("closed", () => {
      seen.leaves++;
      this.sessions.delete(session.id);
    });
    return { code: 200 };
  }

  async move({ x, z }, session) {
    seen.moves++;
    const others = [...this.sessions].filter((id) => id !== session.id);
    this.app.components.__connector__.send(null, "moved", { name: session.uid, x, z }, others, {}, () => {});
  }

  async skill({ id }) {
    await delay();
    return { done: id };
  }

  // What it returns has been through both of Pinus's codecs.
  async echo({ all }) {
    return { all };
  }

  async insult(message, session) {
    this.app.sessionService.kick(session.uid, "mind your words");
  }
}

module.exports.default = (app) => new Room(app);
