<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>http://demo.localhost/</loc></url>
  <url><loc>http://demo.localhost/glossary.html</loc></url>
  <url><loc>http://demo.localhost/guide/</loc></url>
  <url><loc>http://demo.localhost/guide/adding.html</loc></url>
  <url><loc>http://demo.localhost/guide/sizing.html</loc></url>
  <url><loc>http://demo.localhost/uses.html</loc></url>
</urlset>
