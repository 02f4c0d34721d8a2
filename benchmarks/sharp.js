// Prints the CPU seconds that sharp takes for the thumbnails of a folder's photos.
const fs = require("fs");
const sharp = require("sharp");
sharp.concurrency(1);
sharp.cache(false);
const folder = process.argv[2];
const [sizes, cover, quality] = JSON.parse(process.argv[3]);
const photos = fs.readdirSync(folder).map((name) => fs.readFileSync(`${folder}/${name}`));

async function pass() {
  for (const photo of photos) {
    const { data, info } = await sharp(photo).resize(...cover, { fit: "outside" }).raw().toBuffer({ resolveWithObject: true });
    for (const size of sizes) {
      const resized = sharp(data, { raw: info }).resize(...size, { position: "attention" });
      await resized.jpeg({ quality, optimiseCoding: false }).toBuffer();
    }
  }
}

pass().then(async () => {
  const started = process.cpuUsage();
  await pass();
  const { user, system } = process.cpuUsage(started);
  console.log((user + system) / 1e6);
});
