"""Moodle's headers, by language. Canvas's gradebook has English ones in every language.

docs/instructors/roster-and-export.md says which language packs these were checked against.
"""

from typing import NamedTuple


class Headers(NamedTuple):
    """One language's headers. A bar separates the spellings of different Moodle versions."""

    first_name: str
    last_name: str
    id: str
    email: str
    full_name: str
    # In the grading worksheet. Empty where no language pack could be checked.
    participant: str = ""
    handed_in: str = ""


# fmt: off
MOODLE = {
    "en": Headers(
        "First name", "Last name|Surname", "ID number|Username", "Email address", "Full name",
        "Identifier", "Last modified (submission)"),
    "ar": Headers(
        "الاسم الأول", "الاسم الأخير", "رقم المعرف|رقم بطاقة التعريف|اسم المستخدم",
        "عنوان البريد الإلكتروني", "الاسم كاملا", "المعرف", "آخر تعديل (التسليم)"),
    "ca": Headers(
        "Nom", "Cognoms", "Número ID|Nom d'usuari", "Adreça electrònica", "Nom complet",
        "Identificador", "Darrera modificació (tramesa)"),
    "cs": Headers("Křestní jméno", "Příjmení", "Uživatelské jméno", "E-mailová adresa", ""),
    "de": Headers(
        "Vorname", "Nachname", "ID-Nummer|Anmeldename", "E-Mail-Adresse", "Vollständiger Name",
        "ID", "Zuletzt geändert (Abgabe)"),
    "es": Headers(
        "Nombre", "Apellido(s)", "Número de ID|Nombre de usuario", "Dirección de correo",
        "Nombre completo", "Identificador", "Última modificación (entrega)"),
    "fr": Headers(
        "Prénom", "Nom de famille|Nom", "Numéro d'identification|Nom d'utilisateur",
        "Adresse de courriel", "Nom complet",
        "Identifiant", "Dernière modification (travail remis)"),
    "id": Headers("Nama depan", "Nama akhir", "Nama pengguna", "Alamat email", "Nama lengkap"),
    "it": Headers(
        "Nome", "Cognome", "Codice identificativo", "Indirizzo email", "Nome completo",
        "Identificativo", "Ultima modifica (consegna)"),
    "ja": Headers(
        "名", "姓", "IDナンバ|IDナンバー|ユーザ名", "メールアドレス", "フルネーム",
        "ID", "最終更新日時 (提出)"),
    "ko": Headers(
        "이름", "성", "ID 번호|사용자 아이디", "이메일 주소", "전체 이름",
        "식별자", "마지막 수정됨(제출)"),
    "nl": Headers(
        "Voornaam", "Achternaam", "Nummer (ID)|Gebruikersnaam", "E-mailadres", "Volledige naam",
        "Identificatie", "Laatst gewijzigd (inzending)"),
    "pl": Headers("Imię", "Nazwisko", "Numer ID|Nazwa użytkownika", "E-mail", "Pełna nazwa"),
    "pt": Headers(
        "Nome", "Apelido", "Número de identificação (ID)|Código de identificação|"
        "Nome de utilizador", "Endereço de e-mail", "Nome completo",
        "Identificador", "Última atualização (submissão)"),
    "pt_BR": Headers(
        "Nome", "Sobrenome", "Número de identificação|Nome de usuário", "Endereço de email",
        "Nome completo"),
    "ru": Headers(
        "Имя", "Фамилия", "Индивидуальный номер|Логин", "Адрес электронной почты", "Полное имя",
        "Идентификатор", "Последнее изменение (ответ)"),
    "sv": Headers(
        "Förnamn", "Efternamn", "ID nummer|Användarnamn", "E-postadress", "Fullständigt namn",
        "Identifierare", "Senast modifierat (inlämning)"),
    "th": Headers("ชื่อ", "นามสกุล", "หมายเลข ID|ชื่อผู้ใช้", "อีเมล", "ชื่อเต็ม"),
    "tr": Headers(
        "Adı", "Soyadı", "ID numarası|Kullanıcı adı", "E-posta adresi", "Tam adı",
        "Tanımlayıcı", "Son düzenleme (gönderim)"),
    "uk": Headers(
        "Ім'я", "Прізвище", "Індивідуальний номер|Ім'я входу", "Електронна пошта", "Повна назва",
        "Ідентифікатор", "Востаннє змінювалося (здача)"),
    "vi": Headers("Tên đệm và tên", "Họ", "Mã số ID|Kí danh", "Thư điện tử", ""),
    "zh": Headers(
        "名", "姓|姓氏", "学号|用户名", "电子邮件地址|Email地址", "全名",
        "标识符", "上次修改（作业）"),
    "zh_Hant": Headers("名字", "姓氏", "識別號碼|帳號", "電子郵件", ""),
}
# fmt: on
