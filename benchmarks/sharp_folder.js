// Three thumbnails of each photo in a folder, one photo to a core: node sharp_folder.js IN OUT '[sizes, cover, quality]'
const fs = require("fs");
const os = require("os");
const sharp = require("sharp");

const [input, output] = process.argv.slice(2);
const [sizes, cover, quality] = JSON.parse(process.argv[4]);
const waiting = fs.readdirSync(input);
sharp.concurrency(1);

async function work() {
  for (let name; (name = waiting.pop()); ) {
    const shrunk = sharp(`${input}/${name}`).resize(...cover, { fit: "outside" });
    const { data, info } = await shrunk.raw().toBuffer({ resolveWithObject: true });
    for (const [width, height] of sizes) {
      const resized = sharp(data, { raw: info }).resize(width, height, { position: "attention" });
      await resized.jpeg({ quality, optimiseCoding: false }).toFile(`${output}/${name}-${width}x${height}.jpg`);
    }
  }
}

// Twice as many as there are cores, so that none waits for a file.
Promise.all(Array.from({ length: 2 * os.availableParallelism() }, work));
